"""An operator written in Python, for the cases of Custom."""


def register(mx):
    class ScaledProduct(mx.operator.CustomOp):
        def __init__(self, factor):
            self.factor = factor

        def forward(self, is_train, req, in_data, out_data, aux):
            self.assign(out_data[0], req[0], in_data[0] * in_data[1] * self.factor)

        def backward(self, req, out_grad, in_data, out_data, in_grad, aux):
            for side in (0, 1):
                self.assign(in_grad[side], req[side], out_grad[0] * in_data[1 - side] * self.factor)

    @mx.operator.register("scaled_product")
    class ScaledProductProp(mx.operator.CustomOpProp):
        def __init__(self, factor):
            super().__init__()
            self.factor = float(factor)

        def list_arguments(self):
            return ["left", "right"]

        def create_operator(self, ctx, in_shapes, in_dtypes):
            return ScaledProduct(self.factor)

import itertools
from xml.etree import ElementTree

import opsmith as mx
from opsmith._graph.drawing import picture_of

SVG = "{http://www.w3.org/2000/svg}"


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).iter(f"{SVG}text")]


def test_names_stay_text():
    name = '<script>"a"&amp;\\N</script>'
    symbol = mx.sym.relu(mx.sym.var(name), name="bell\a")
    assert texts(symbol._repr_svg_()) == [name, "relu", "bell "]
    assert r'label="<script>\"a\"&amp;amp;\\N</script>"' in mx.viz.plot_network(symbol).source


def test_boxes_do_not_overlap_and_stay_in_view():
    x = mx.sym.var("x")
    branches = [mx.sym.FullyConnected(x, num_hidden=n + 1).relu() for n in range(4)]
    svg = ElementTree.fromstring((sum(branches) * x)._repr_svg_())
    boxes = [
        [float(rect.get(key)) for key in ("x", "y", "width", "height")] for rect in svg.iter(f"{SVG}rect")
    ]
    left, top, width, height = map(float, svg.get("viewBox").split())
    assert len(boxes) == 1 + 4 * 3 + 4 + 1  # a layer's weight and bias share a box
    assert all(
        left <= x and x + w <= left + width and top <= y and y + h <= top + height for x, y, w, h in boxes
    )
    for (x, y, w, h), (x2, y2, w2, h2) in itertools.combinations(boxes, 2):
        assert x + w <= x2 or x2 + w2 <= x or y + h <= y2 or y2 + h2 <= y


def test_plot_network_labels_arrows_and_hides_weights():
    net = mx.sym.FullyConnected(mx.sym.var("data"), num_hidden=3, name="fc").relu()
    shown = texts(mx.viz.plot_network(net, shape={"data": (2, 5)})._repr_mimebundle_()["image/svg+xml"])
    assert {"2x5", "2x3", "num_hidden=3"} <= set(shown)
    assert "fc_weight" not in shown
    assert "fc_weight" in mx.viz.plot_network(net, hide_weights=False).source


def residual_block():
    x = data = mx.sym.var("data")
    for name in ("blocka", "blockb"):
        x = mx.sym.Convolution(x, kernel=(3, 3), pad=(1, 1), num_filter=8, no_bias=True, name=f"{name}_conv")
        x = mx.sym.BatchNorm(x, fix_gamma=False, name=f"{name}_norm").relu()
    return x + data


def test_a_network_is_narrow_enough_for_a_phone_and_names_its_weights():
    block = residual_block()
    assert float(ElementTree.fromstring(block._repr_svg_()).get("width")) < 420
    assert set(block.list_inputs()) <= set(texts(block._repr_svg_()))


def test_a_long_stack_of_weights_is_cut_short():
    total = mx.sym.add_n(*(mx.sym.var(f"{n}_weight") for n in range(10)), name="total")
    assert texts(total._repr_svg_())[:5] == ["0_weight", "1_weight", "2_weight", "3_weight", "and 6 more"]


def test_a_shared_weight_keeps_its_own_box_and_both_arrows():
    weight, x = mx.sym.var("tied_weight"), mx.sym.var("x")
    for name in "ab":
        x = mx.sym.FullyConnected(x, weight, num_hidden=2, name=name)
    boxes, arrows = picture_of(x._graph)
    assert [box.lines for box in boxes if box.role == "variable"] == [
        ["x"],
        ["tied_weight"],
        ["a_bias"],
        ["b_bias"],
    ]
    assert [boxes[arrow.target].lines[1] for arrow in arrows if arrow.source == 1] == ["a", "b"]

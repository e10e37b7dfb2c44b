"""Worker processes, as a data loader makes them."""

import json
import subprocess
import sys
import textwrap

import pytest


def run(tmp_path, script, *arguments):
    file = tmp_path / "script.py"
    file.write_text(textwrap.dedent(script))
    command = [sys.executable, file, *arguments]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, timeout=120, check=True).stdout)


DRAWS = """
    import json, multiprocessing, sys
    import opsmith as mx

    def draw():
        return mx.nd.random.uniform(shape=4).asnumpy().tolist()

    def draw_in_a_child():
        context = multiprocessing.get_context(sys.argv[1])
        results = context.SimpleQueue()
        child = context.Process(target=report, args=(results,))
        child.start()
        child.join()
        return results.get()

    def report(results):
        results.put(draw())

    if __name__ == "__main__":
        rounds = []
        for _ in range(2):
            mx.random.seed(7)
            rounds.append([draw_in_a_child(), draw_in_a_child(), draw()])
        mx.random.seed(7)
        print(json.dumps([*rounds, draw()]))
"""


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_each_worker_draws_numbers_of_its_own(tmp_path, method):
    first, again, undisturbed = run(tmp_path, DRAWS, method)
    assert len({tuple(numbers) for numbers in first}) == 3
    assert first[2] == undisturbed
    if method == "fork":
        assert first == again


def test_a_child_can_call_a_block_that_another_thread_was_running(tmp_path):
    script = """
        import os, signal, threading
        import opsmith as mx

        inside, forked, parent = threading.Event(), threading.Event(), os.getpid()

        class Waits(mx.operator.CustomOp):
            def forward(self, is_train, req, in_data, out_data, aux):
                if os.getpid() == parent:
                    inside.set()
                    forked.wait()
                out_data[0][:] = in_data[0] + 1

        @mx.operator.register("waits")
        class WaitsProp(mx.operator.CustomOpProp):
            def create_operator(self, ctx, shapes, dtypes):
                return Waits()

        x = mx.sym.var("x")
        block = mx.gluon.SymbolBlock(mx.sym.Custom(x, op_type="waits"), x)
        threading.Thread(target=block, args=(mx.nd.ones(1),)).start()
        inside.wait()
        if (child := os.fork()) == 0:
            signal.alarm(30)
            os._exit(int(block(mx.nd.full(1, 4)).asscalar()))
        forked.set()
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert run(tmp_path, script) == 5


def test_the_thread_that_forks_keeps_the_locks_that_it_holds(tmp_path):
    script = """
        import os
        from opsmith._base.locks import Lock

        with Lock():
            child = os.fork()
        if child == 0:
            os._exit(3)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert run(tmp_path, script) == 3

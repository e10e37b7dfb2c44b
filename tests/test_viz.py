import itertools
from xml.etree import ElementTree

import opsmith as mx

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
    assert len(boxes) == 1 + 4 * 4 + 4 + 1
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

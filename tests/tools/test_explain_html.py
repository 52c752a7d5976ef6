"""The page of `explain --html`, as headless Chromium shows it."""

import os
import shutil
from pathlib import Path

import onnx
import pytest
from onnx import TensorProto, helper
from playwright.sync_api import sync_playwright

MARKUP = [
    "</script><script>window.ran = 1</script>",
    '<img src="x" onerror="window.ran = 1">',
    '"]; a -> b; } \\N \\" \\',
    "&lt;b&gt; &amp; <!-- ]]> {{data}} ${window.ran = 1}",
    "слой/層  😀",
]


def save(nodes, inputs, output, path="model.onnx"):
    """`nodes` are (operator, operands, name), and each one's result has its name."""
    protos = [
        helper.make_node(
            op, operands, [name], name=name, **({"axis": -1} if op == "Concat" else {})
        )
        for op, operands, name in nodes
    ]
    ports = [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in inputs.items()]
    graph = helper.make_graph(protos, "test", ports, [onnx.ValueInfoProto(name=output)])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)


def save_layers(count):
    """A chain of matmuls that all read `w`."""
    nodes = []
    for i in range(count):
        nodes.append(("MatMul", [f"relu{i - 1}" if i else "x", "w"], f"product{i}"))
        nodes.append(("Relu", [f"product{i}"], f"relu{i}"))
    save(nodes, {"x": [8, 16], "w": [16, 16]}, f"relu{count - 1}")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        path = shutil.which("chromium")
        assert path, "`make test` installs chromium"
        yield playwright.chromium.launch(
            executable_path=path,
            args=["--host-resolver-rules=MAP * ~NOTFOUND"],
            env=os.environ | {"LD_PRELOAD": ""},  # It hangs under a sanitizer.
        )


@pytest.fixture
def open_page(graphweld, browser):
    page = browser.new_page(offline=True, viewport={"width": 1280, "height": 720})
    faults, requests = [], []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: requests.append(request.url))

    def open_page(*options, model="model.onnx"):
        graphweld("explain", model, "--html", "page.html", *options)
        page.goto(Path("page.html").resolve().as_uri())
        return page

    yield open_page
    assert faults == []
    assert requests == [page.url]
    page.close()


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def box(page, text):
    return page.locator(".box", has_text=text).first.locator("rect").bounding_box()


def contains(outer, inner):
    return all(
        outer[start] <= inner[start] and inner[start] + inner[size] <= outer[start] + outer[size]
        for start, size in [("x", "width"), ("y", "height")]
    )


def is_in_view(page, text):
    return contains(page.locator("#canvas").bounding_box(), box(page, text))


def test_each_kernel_is_listed_and_framed(graphweld, open_page):
    save_layers(3)
    page = open_page()
    kernels = graphweld.json("explain", "model.onnx")["kernels"]
    assert texts(page, "#kernels .name") == [kernel["name"] for kernel in kernels]
    assert texts(page, "#kernels li") == [node for kernel in kernels for node in kernel["nodes"]]
    assert texts(page, "#kernels .figures") == ["4.1 kFLOP, 2.05 kB"] * 3
    assert page.locator("#arrows path").count() == 10
    for i, kernel in enumerate(kernels):
        frame = page.locator(".frame rect").nth(i).bounding_box()
        assert contains(frame, page.locator("#labels text", has_text=kernel["name"]).bounding_box())
        assert contains(frame, box(page, f"product{i}"))
        assert not contains(frame, box(page, f"product{(i + 1) % 3}"))


def test_a_long_graph_opens_readable_and_fits_on_request(open_page):
    save_layers(30)
    page = open_page()
    assert is_in_view(page, "product0")
    assert box(page, "product0")["height"] > 25
    assert not is_in_view(page, "product29")
    page.click("#fit")
    assert is_in_view(page, "product0")
    assert is_in_view(page, "product29")


def test_search_filters_marks_and_visits(open_page):
    save_layers(30)
    page = open_page()
    page.locator("#search").press_sequentially("PRODUCT27")
    assert texts(page, "#kernels details:visible .name") == ["matmul_27"]
    assert texts(page, "#kernels-tab") == ["Kernels (1 of 30)"]
    assert texts(page, ".found .source") == ["product27"]
    page.press("#search", "Enter")
    assert is_in_view(page, "product27")
    page.fill("#search", "")
    assert page.locator("#kernels details:visible").count() == 30


def test_the_list_the_graph_and_links_lead_to_each_other(open_page):
    save_layers(30)
    page = open_page()
    page.click(".box:has-text('product1')")
    assert texts(page, "details[open] .name") == ["matmul_1"]
    page.click("summary:has-text('matmul_29')")
    assert is_in_view(page, "product29")
    page.locator(".link").last.click()
    assert is_in_view(page, "w f32[16, 16]")


def test_pan_and_zoom(open_page):
    save_layers(2)
    page = open_page()
    before = box(page, "product0")
    page.mouse.move(500, 300)
    page.mouse.down()
    page.mouse.move(560, 340, steps=4)
    page.mouse.up()
    after = box(page, "product0")
    assert (after["x"] - before["x"], after["y"] - before["y"]) == pytest.approx((60, 40), abs=1)
    page.click("#zoom-in")
    assert box(page, "product0")["width"] == pytest.approx(before["width"] * 1.4, rel=0.01)


def test_a_kernel_shows_its_schedule_and_tasks(graphweld, open_page):
    save([("Relu", ["x"], "y")], {"x": [1000, 1000]}, "y")
    [kernel] = graphweld.json("explain", "model.onnx", "--threads", 3)["kernels"]
    page = open_page("--threads", "3")
    page.click("#kernels summary")
    assert texts(page, "#kernels .schedule") == [f"Schedule: {kernel['schedule']}"]
    assert texts(page, "#kernels .tasks") == [f"{kernel['tasks']} tasks on 3 threads"]


def test_declined_fusions_give_their_reasons(graphweld, open_page):
    save_layers(1)
    page = open_page("--disable", "epilogue")
    fusion, stored = graphweld.json("explain", "model.onnx", "--disable", "epilogue")["declined"]
    page.click("#declined-tab")
    page.locator("#declined summary").first.click()
    assert texts(page, "#declined .name") == [fusion["reason"], stored["reason"]]
    assert texts(page, ".found .source") == ["product0", "relu0"]


def test_concats_in_place_and_split_reductions(open_page):
    nodes = [
        ("MatMul", ["x", "w"], "first"),
        ("MatMul", ["x", "v"], "second"),
        ("Concat", ["first", "second"], "joined"),
        ("ReduceMax", ["joined"], "largest"),
    ]
    save(nodes, {"x": [8, 16], "w": [16, 16], "v": [16, 4]}, "largest")
    page = open_page("--split-reduce-size", 64)
    assert texts(page, "#labels text") == ["matmul_0", "split_reduce_1", "reduce_2"]
    assert texts(page, ".heading").count("concat in place") == 1


@pytest.mark.parametrize(("shape", "kernels"), [([4], 1), ([0], 0), (["n"], 1)])
def test_a_model_that_only_copies(open_page, shape, kernels):
    save([("Identity", ["x"], "y")], {"x": shape}, "y")
    page = open_page()
    assert sorted(texts(page, ".heading")) == ["copy"] * kernels + ["x", "y"]


def test_names_stay_text(open_page):
    operands = [f"in {MARKUP[0]}", *MARKUP]
    nodes = [("Tanh", [operand], name) for operand, name in zip(operands, MARKUP, strict=False)]
    path = "<b>$(x) & 'y'.onnx"
    save(nodes, {operands[0]: [MARKUP[1], 4]}, MARKUP[-1], path)
    page = open_page(model=path)
    assert texts(page, "#kernels li") == MARKUP
    assert [title.split("\n")[1] for title in texts(page, ".box.op title")] == MARKUP
    assert texts(page, "#model") == [path]
    assert page.locator("img, b").count() == 0
    assert page.locator("script").count() == 2
    assert page.evaluate("window.ran") is None


def test_without_graphviz_the_old_page_stays(graphweld, tmp_path):
    save_layers(1)
    Path("page.html").write_text("old")
    words = ["explain", "model.onnx", "--html", "page.html"]
    assert "needs Graphviz" in graphweld.error(*words, environment={"PATH": str(tmp_path)})

    Path("dot").write_text("#!/bin/sh\necho out of memory >&2\nexit 1\n")
    Path("dot").chmod(0o755)
    message = graphweld.error(*words, environment={"PATH": str(tmp_path)})
    assert "`dot` failed: out of memory" in message
    assert Path("page.html").read_text() == "old"


def test_refusals(graphweld):
    save_layers(1)
    graphweld("compile", "model.onnx", "-o", "model.weld")
    assert "--html" in graphweld.error("explain", "model.weld", "--html", "page.html")
    assert "would replace" in graphweld.error("explain", "model.onnx", "--html", "model.onnx")
    assert "--json" in graphweld.error("explain", "model.onnx", "--html", "page.html", "--json")

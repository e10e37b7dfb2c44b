import re
from pathlib import Path

import pytest

from guide.declarations import documented

ROOT = Path(__file__).parents[2]
HEADERS = sorted((ROOT / "src/opsmith/include").rglob("*.h"))

SAMPLE = """\
/// What this file is for.
#ifndef SAMPLE_H_
namespace outer::inner {

/// A box.
///
/// - It holds things.
template <typename T, typename = std::enable_if_t<std::is_same_v<T, int>>>
class Box : public Base {
 public:
  /// Makes one; a brace in text, "{", is not code.
  Box(std::vector<int> sizes = {1, 2}) : size_(sizes[0]) { print("};"); }
  /// The ends.
  PRIVATE_SYMBOL T* begin() const;
  T* end() const;
  void _hidden();

  void undocumented();
  /// Compares.
  bool operator==(const Box& other) const;
  /// Its size.
  int size_ = f(0);
};

/// Kinds.
enum Kind {
  kSmall = 1,  ///< Fits, in a pocket.
  kLarge
};
/// A callback.
using Visit = void (*)(int index);
}  // namespace outer::inner

/// Joins.
#define JOIN(a, ...) \\
  { a; }
#endif
"""


def outline(items):
    return [(item.kind, item.signatures, item.comment) for item in items]


def test_declarations_are_found_with_their_comments():
    box, kind, *rest = documented(SAMPLE)
    assert box.comment == "A box.\n\n- It holds things."
    assert box.signatures[0].endswith("int>>> outer::inner::Box : public Base")
    assert outline(box.members) == [
        (
            "function",
            ["Box(std::vector<int> sizes = {1, 2})"],
            'Makes one; a brace in text, "{", is not code.',
        ),
        ("function", ["T* begin() const", "T* end() const"], "The ends."),
        ("function", ["bool operator==(const Box& other) const"], "Compares."),
        ("var", ["int size_ = f(0)"], "Its size."),
    ]
    assert outline(kind.members) == [
        ("enumerator", ["kSmall = 1"], "Fits, in a pocket."),
        ("enumerator", ["kLarge"], ""),
    ]
    assert outline(rest) == [
        ("type", ["outer::inner::Visit = void (*)(int index)"], "A callback."),
        ("macro", ["JOIN(a, ...)"], "Joins."),
    ]


@pytest.mark.parametrize("header", HEADERS, ids=lambda path: "/".join(path.parts[-2:]))
def test_every_comment_in_our_headers_reaches_a_reference_page(header):
    text = header.read_text()
    items = documented(text)
    shown = "\n".join(entry.comment for item in items for entry in (item, *item.members))
    below_the_guard = text[text.index("#") :]
    assert [line for line in re.findall(r"///<? (.*)", below_the_guard) if line not in shown] == []

    pages = "".join(page.read_text() for page in ROOT.glob("docs/reference/*_header.md"))
    assert (f"{{header-reference}} /{header.relative_to(ROOT)}\n" in pages) == bool(items)

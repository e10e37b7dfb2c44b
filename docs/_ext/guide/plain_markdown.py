"""Rewrites MyST as the plain Markdown that Jupyter shows: no directives, roles or relative links."""

import base64
import mimetypes
import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

from myst_parser.parsers.directives import parse_directive_text
from sphinx.config import Config
from sphinx.directives.code import LiteralInclude, LiteralIncludeReader

from .highlighting import language_of
from .pages import title_of

_FENCE = re.compile(
    r"^(?P<indent> *)(?P<fence>`{3,}|:{3,})(?![`:])(?:\{(?P<name>[\w:-]+)\})?"
    r"(?P<argument>[^`\n]*|(?<=\}).*)\n"
    r"(?P<content>(?:.*\n)*?) *(?P=fence)[`:]* *$",
    re.MULTILINE,
)
_OPTIONS = re.compile(r"\A(?:---\n(?:.*\n)*?---\n|(?::[\w-]+:.*\n)+)")
_INLINE = re.compile(
    r"\{(?P<role>[\w:-]+)\}`(?P<content>[^`]+)`"
    r"|(?P<ticks>`+).+?(?P=ticks)"
    r"|(?<!\w)(?P<image>!?)\[(?P<text>[^\]]*)\]\((?P<target>[^)\s]+)\)"
)
_LABEL = re.compile(r"^\([\w.-]+\)=\n?", re.MULTILINE)
_ADMONITIONS = {"note", "tip", "hint", "important", "warning", "caution", "attention", "danger", "seealso"}


@dataclass
class PlainMarkdown:
    page: Path
    root: Path
    site_url: str = ""  # without it, a link to another page becomes plain text

    def convert(self, text: str) -> str:
        parts, position = [], 0
        for block in _FENCE.finditer(text):
            parts.append(self._prose(text[position : block.start()]))
            if block["name"]:
                plain = self._directive(
                    block["name"], block["argument"].strip(), textwrap.dedent(block["content"])
                )
                parts.append(textwrap.indent(plain, block["indent"]))
            else:
                parts.append(block[0])
            position = block.end()
        return "".join([*parts, self._prose(text[position:])]).strip()

    def _directive(self, name: str, argument: str, content: str) -> str:
        if name == "literalinclude":
            return self._listing(argument, content)
        if name in ("toctree", "eval-rst", "raw"):
            return ""
        body = _OPTIONS.sub("", content).strip("\n")
        if name == "math":
            return f"$$\n{argument}{body}\n$$"
        if name in ("code-block", "code"):
            return f"```{argument}\n{body}\n```"
        body = self.convert(body)
        if name in ("image", "figure"):
            alt = re.search(r"^:?alt: *(.*)", content, re.MULTILINE)
            return f"{self._image(alt[1] if alt else '', argument)}\n\n{body}"
        title = self._prose(argument)
        if name == "dropdown":
            return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"
        if name in _ADMONITIONS:
            title, body = name.replace("seealso", "see also").capitalize(), f"{title}\n{body}".strip()
        elif name == "grid":
            title = ""
        text = f"**{title}**\n\n{body}" if title else body
        if name in _ADMONITIONS or name == "admonition":
            return textwrap.indent(text, "> ", lambda _: True)
        return text

    def _listing(self, name: str, content: str) -> str:
        options = parse_directive_text(LiteralInclude, name, content).options
        if "diff" in options:
            options["diff"] = self._file(options["diff"])
        path = self._file(name)
        text, _ = LiteralIncludeReader(path, options, Config()).read()
        language = options.get("language", language_of(path.name))
        return f"From `{path.name}`:\n\n```{'diff' if 'diff' in options else language}\n{text.rstrip()}\n```"

    def _prose(self, text: str) -> str:
        return _INLINE.sub(self._inline, _LABEL.sub("", text))

    def _inline(self, found: re.Match[str]) -> str:
        if found["role"]:
            return self._role(found["role"], found["content"])
        if found["ticks"] or re.match(r"\w+:", found["target"]):
            return found[0]
        if found["image"]:
            return self._image(found["text"], found["target"])
        return self._link(found["text"], found["target"])

    def _role(self, role: str, content: str) -> str:
        if role == "math":
            return f"${content}$"
        titled = re.fullmatch(r"(.+?)\s+<(.+)>", content, re.DOTALL)
        text, target = titled.groups() if titled else ("", content)
        if role == "doc":
            return self._link(text, f"{target}.md")
        if role == "ref":
            return text or target.replace("-", " ")
        return f"`{text or (target.rpartition('.')[2] if target.startswith('~') else target)}`"

    def _link(self, text: str, target: str) -> str:
        name, mark, anchor = target.partition("#")
        path = self._file(name)
        if path.suffix != ".md" or not path.is_file():
            return text or name or anchor.replace("-", " ")
        if not self.site_url:
            return text or f"“{title_of(path)}”"
        address = f"{self.site_url.rstrip('/')}/{path.relative_to(self.root).with_suffix('.html')}"
        return f"[{text or title_of(path)}]({address}{mark}{anchor})"

    def _image(self, alt: str, name: str) -> str:
        data = base64.b64encode(self._file(name).read_bytes()).decode()
        return f"![{alt}](data:{mimetypes.guess_type(name)[0]};base64,{data})"

    def _file(self, name: str) -> Path:
        """As in Sphinx, a path that starts with a slash starts at the root."""
        return (self.root / name[1:] if name.startswith("/") else self.page.parent / name).resolve()

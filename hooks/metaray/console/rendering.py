"""Templates to responses. Whatever they are given is escaped, so it stays text."""

from datetime import UTC, datetime
from urllib.parse import quote, urlencode

from aiohttp import web
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from metaray.api.base import timestamp
from metaray.clients.context import Context
from metaray.kube.kinds import Kind
from metaray.kube.wording import counted
from metaray.view import gaps, text, timeline


class Pages:
    """Each names its context, and each of its links carries that."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._templates = Environment(
            loader=PackageLoader(__package__),
            autoescape=True,
            finalize=_without_colour_codes,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._templates.globals |= {"context": context, "link": self.link, "list_link": self.list_link, "path": path}
        self._templates.filters |= {
            "relative": _relative,
            "timestamp": timestamp,
            "duration": timeline.duration,
            "heading": _heading,
            "sentence": _sentence,
            "clauses": gaps.clauses,
            "counted": counted,
        }

    def link(self, kind: Kind, namespace: str, name: str) -> str:
        return self.in_context(path(kind, namespace, name))

    def list_link(self, **choices: object) -> str:
        return self.in_context("/", **choices)

    def in_context(self, path: str, /, **choices: object) -> str:
        query = urlencode({name: value for name, value in (choices | {"context": self._context.name}).items() if value})
        return f"{path}?{query}" if query else path

    def page(self, template: str, status: int = 200, namespace: str = "", **values: object) -> web.Response:
        html = self._templates.get_template(template).render(values, namespace=namespace, status_code=status)
        body = html.encode(errors="replace")
        return web.Response(status=status, body=body, content_type="text/html", charset="utf-8")

    def message(self, status: int, title: str, text: str, namespace: str = "", **more: object) -> web.Response:
        return self.page("message.html", status, namespace, title=title, text=text, **more)


def path(kind: Kind, namespace: str, name: str) -> str:
    return "/" + "/".join(quote(part, safe="") for part in (namespace, kind.plural, name))


def _without_colour_codes(value: object) -> object:
    return text.plain(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _heading(clause: object) -> str:
    words = str(clause).rstrip(". ")
    return words[:1].upper() + words[1:]


def _sentence(clause: object) -> str:
    return f"{_heading(clause)}."


def _relative(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    return f"{timeline.duration(seconds)} ago" if seconds > -1 else f"in {timeline.duration(-seconds)}"

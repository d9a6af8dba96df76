"""Templates to responses. Whatever they are given is escaped, so it stays text."""

from datetime import UTC, datetime
from urllib.parse import quote

from aiohttp import web
from jinja2 import Environment, PackageLoader, StrictUndefined

from metaray.api.base import timestamp
from metaray.kube.kinds import Kind
from metaray.view import timeline


def link(kind: Kind, namespace: str, name: str) -> str:
    return "/" + "/".join(quote(part, safe="") for part in (namespace, kind.plural, name))


def _relative(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    return f"{timeline.duration(seconds)} ago" if seconds > -1 else f"in {timeline.duration(-seconds)}"


_TEMPLATES = Environment(
    loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.globals["link"] = link
_TEMPLATES.filters |= {"relative": _relative, "timestamp": timestamp, "duration": timeline.duration}


def page(template: str, status: int = 200, **values: object) -> web.Response:
    html = _TEMPLATES.get_template(template).render(values)
    return web.Response(status=status, body=html.encode(errors="replace"), content_type="text/html", charset="utf-8")


def message(status: int, title: str, text: str, detail: str = "") -> web.Response:
    return page("message.html", status, title=title, text=text, detail=detail)

"""Who may use the dashboard: whoever has the address that was printed, whose path begins with a secret.

A cookie would not do, since a browser sends it to every port of 127.0.0.1, and so to the servers of other users. The
dashboard's links are all relative, so they keep the secret.
"""

from aiohttp import web
from aiohttp.typedefs import Handler

from metaray.access import loopback


def protect(app: web.Application, secret: str) -> None:
    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not loopback.is_for_this_machine(request):
            raise web.HTTPForbidden(text="The dashboard answers only as 127.0.0.1 or localhost.\n")
        if _is_from_another_site(request):
            raise web.HTTPForbidden(text="The dashboard does not answer the pages of other sites.\n")
        given, slash, _ = request.rel_url.raw_path.removeprefix("/").partition("/")
        if not loopback.is_secret(given, secret):
            raise web.HTTPForbidden(text="Open the whole address that `metaray dashboard` printed when it started.\n")
        if not slash:
            raise web.HTTPTemporaryRedirect(f"/{secret}/")
        return await handler(request)

    app.middlewares.append(check)
    app.on_response_prepare.append(_keep_the_address_from_other_sites)


def _is_from_another_site(request: web.Request) -> bool:
    """Another port of this machine is another site too. A link that the user follows has no `Origin`."""
    own = f"http://{request.headers['Host']}".lower()
    return request.headers.get("Origin", own).lower() != own


async def _keep_the_address_from_other_sites(_: web.Request, response: web.StreamResponse) -> None:
    response.headers["Referrer-Policy"] = "same-origin"

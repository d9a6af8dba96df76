"""Who may see the console: whoever has opened the address that it printed, which has its token."""

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from metaray.access import loopback
from metaray.clients.context import Context
from metaray.console.rendering import Pages


def guard(token: str) -> Middleware:
    locked = Pages(Context())  # not even the context is shown

    def is_right(given: str) -> bool:
        return loopback.is_secret(given, token)

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if not loopback.is_for_this_machine(request):
            raise web.HTTPForbidden(text="The console answers only as 127.0.0.1 or localhost.\n")
        if request.method != "GET":
            raise web.HTTPMethodNotAllowed(request.method, ["GET"], text="The console only reads.\n")
        if isinstance(request.match_info.route.resource, web.StaticResource):
            return await handler(request)
        _, port = loopback.host_and_port(request)
        cookie = f"metaray-console-{port}"  # a browser has one set of cookies for all ports
        if not (is_right(request.query.get("token", "")) or is_right(request.cookies.get(cookie, ""))):
            return locked.page("locked.html", 403)
        if "token" not in request.query:
            return await handler(request)
        return _into_a_cookie(request, cookie, token)

    return check


def _into_a_cookie(request: web.Request, cookie: str, token: str) -> web.Response:
    """The address that the browser ends up with has no token, so it can be shared."""
    target = "/" + str(request.rel_url.without_query_params("token")).lstrip("/")
    response = web.Response(status=303, headers={"Location": target})
    response.set_cookie(cookie, token, httponly=True, samesite="Lax")  # Strict would break a link in a chat
    return response

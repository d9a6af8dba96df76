"""What a page says, for tests without a browser."""

import html
import re
import shlex


def text_of(response, part="content"):
    """The visible words from the element with an id to the end of its section."""
    markup = re.search(f'id="{part}"[^>]*>(.*?)</{"main" if part == "content" else "section"}>', response.text, re.S)[1]
    markup = re.sub(r"<p [^>]* hidden>.*?</p>", "", markup)
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


def listed(response):
    return re.findall('id="row/([^"]*)"', response.text)


def commands_on(response):
    """Each under its purpose."""
    found = re.findall(r"<dt>(.*?)</dt>\s*<dd><code>(.*?)</code>", response.text)
    return {html.unescape(purpose): html.unescape(line) for purpose, line in found}


def arguments(line):
    """What stands between the verb and the flags for the namespace, the context and the kubeconfig."""
    return shlex.split(line)[2:-4]

"""In this folder: metaray deploy web app:app --image docker.io/rayproject/ray:2.61.0"""

import os

from ray import serve


@serve.deployment
class Greeter:
    def __call__(self, request):
        greeting = os.environ.get("GREETING", "Hello")
        return f"{greeting}, {request.query_params.get('name', 'world')}!"


app = Greeter.bind()

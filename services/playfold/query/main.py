"""`playfold serve query`."""

from playfold.engine.sandbox.engine import Engine
from playfold.engine.views.serving.answers import Answers
from playfold.engine.views.serving.metrics import metrics_routes
from playfold.engine.views.serving.routes import query_routes
from playfold.engine.views.serving.state import ServedState
from playfold.platform.http.service import ServiceContext


async def main(service: ServiceContext) -> None:
    state = ServedState(service.cluster)
    async with Engine.of(service.cluster.settings.max_sandboxes) as engine:
        app = service.app(state.not_ready, [state.collect_ages])
        app.include_router(query_routes(state, Answers(state, engine)))
        app.include_router(metrics_routes(state, engine))
        await service.serve(app, state.run())

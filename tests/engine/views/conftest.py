from tests.engine.sandbox.conftest import engine, pool, warm_engine, workers  # noqa: F401

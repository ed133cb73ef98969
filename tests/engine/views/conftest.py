from tests.engine.sandbox.conftest import engine, warm_engine  # noqa: F401

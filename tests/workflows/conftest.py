import pytest

from tests.workflows.driving import Driver


@pytest.fixture(scope="package")
def driver():
    driver = Driver()
    yield driver
    driver.close()

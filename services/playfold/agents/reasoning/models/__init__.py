"""Language models. Only this package imports their libraries, and only at the first call."""

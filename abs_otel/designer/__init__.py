"""`abs-otel design`: sessions and policies edited in a browser, and tried on real traffic as they change."""

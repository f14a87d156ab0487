E2E_TESTS += tests/otlp/test_otlp.py
EXTRA_DIST += tests/otlp/collector.py tests/otlp/decode.py

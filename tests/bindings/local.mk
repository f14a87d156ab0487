E2E_TESTS += tests/bindings/test_cpp.py tests/bindings/test_rust.py
EXTRA_DIST += tests/bindings/program.cc tests/bindings/program.rs tests/bindings/expected.py

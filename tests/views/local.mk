E2E_TESTS += tests/views/test_report.py tests/views/test_top.py
EXTRA_DIST += tests/views/browser.py tests/views/terminal.py

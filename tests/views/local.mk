E2E_TESTS += tests/views/test_page.py tests/views/test_page_api.py \
	tests/views/test_report.py tests/views/test_top.py
EXTRA_DIST += tests/views/browser.py tests/views/page_rig.py tests/views/terminal.py

E2E_TESTS += tests/kubernetes/test_daemonset.py
EXTRA_DIST += etc/kubernetes

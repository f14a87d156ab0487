EXTRA_DIST += tests/conftest.py tests/support/__init__.py tests/support/client.py \
	tests/support/daemon.py tests/support/host.py tests/support/puppet.py \
	tests/support/sandbox.py

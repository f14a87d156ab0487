EXTRA_DIST += tests/conftest.py tests/support/__init__.py tests/support/client.py \
	tests/support/daemon.py tests/support/host.py tests/support/puppet.py \
	tests/support/sandbox.py

# With the library inside, so that a copy runs for a user who cannot reach the build tree.
check_PROGRAMS += tests/support/puppet
tests_support_puppet_SOURCES = tests/support/puppet.c tests/support/calls.c tests/support/calls.h
tests_support_puppet_LDFLAGS = $(AM_LDFLAGS) -static -no-install
tests_support_puppet_LDADD = $(CLIENT_LIBS)

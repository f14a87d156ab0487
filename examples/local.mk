# -no-install makes the programs themselves, not libtool's scripts, so that they keep their names.
LINK_IN_PLACE = $(AM_LDFLAGS) -no-install
EXTRA_DIST += examples/query.py examples/writer.py

noinst_PROGRAMS += examples/allocator examples/pool examples/server examples/vm
examples_allocator_SOURCES = examples/allocator.c
examples_allocator_LDFLAGS = $(LINK_IN_PLACE)
examples_allocator_LDADD = $(CLIENT_LIBS)
examples_pool_SOURCES = examples/pool.c examples/example.h
examples_pool_LDFLAGS = $(LINK_IN_PLACE)
examples_pool_LDADD = $(CLIENT_LIBS)
examples_server_SOURCES = examples/server.c examples/example.h
examples_server_LDFLAGS = $(LINK_IN_PLACE)
examples_server_LDADD = $(CLIENT_LIBS)
examples_vm_SOURCES = examples/vm.c examples/example.h
examples_vm_LDFLAGS = $(LINK_IN_PLACE)
examples_vm_LDADD = $(CLIENT_LIBS)

# AddressSanitizer may move variables off the stack, where the collector would not find them.
if HAVE_GC
noinst_PROGRAMS += examples/collector
examples_collector_SOURCES = examples/collector.c examples/example.h
examples_collector_CFLAGS = $(AM_CFLAGS) $(GC_CFLAGS) -fno-sanitize=address
examples_collector_LDFLAGS = $(LINK_IN_PLACE)
examples_collector_LDADD = $(CLIENT_LIBS) $(GC_LIBS)
endif

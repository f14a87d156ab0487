daemon_libdaemon_a_SOURCES += daemon/serve/otlp/encode.c daemon/serve/otlp/encode.h \
	daemon/serve/otlp/otlp.c daemon/serve/otlp/otlp.h daemon/serve/otlp/post.c \
	daemon/serve/otlp/post.h

OTLP_WIRE = daemon/serve/otlp/wire
nodist_daemon_libdaemon_a_SOURCES += daemon/serve/otlp/wire.pb-c.c
BUILT_SOURCES += $(OTLP_WIRE).pb-c.c
CLEANFILES += $(OTLP_WIRE).pb-c.c $(OTLP_WIRE).pb-c.h
EXTRA_DIST += $(OTLP_WIRE).proto

# Makes the header too.
$(OTLP_WIRE).pb-c.c: $(OTLP_WIRE).proto
	$(AM_V_GEN)$(PROTOC_C) --proto_path=$(srcdir) --c_out=. $(srcdir)/$(OTLP_WIRE).proto
OTLP_WIRE_USERS = daemon/serve/otlp/encode.$(OBJEXT) daemon/serve/otlp/post.$(OBJEXT)
$(OTLP_WIRE_USERS): $(OTLP_WIRE).pb-c.c

daemon_libdaemon_a_SOURCES += \
	daemon/serve/export.c daemon/serve/export.h daemon/serve/ops.c daemon/serve/ops.h \
	daemon/serve/http/response_body.c daemon/serve/http/response_body.h \
	daemon/serve/http/response_page.c daemon/serve/http/response_route.h \
	daemon/serve/prometheus/arena.c daemon/serve/prometheus/arena.h \
	daemon/serve/prometheus/bounds.c daemon/serve/prometheus/bounds.h \
	daemon/serve/prometheus/families.c daemon/serve/prometheus/families.h \
	daemon/serve/prometheus/formats.h daemon/serve/prometheus/name.c \
	daemon/serve/prometheus/name.h daemon/serve/prometheus/protobuf.c \
	daemon/serve/prometheus/text.c

PROM_WIRE = daemon/serve/prometheus/scrape
nodist_daemon_libdaemon_a_SOURCES = daemon/serve/prometheus/scrape.pb-c.c
BUILT_SOURCES += $(PROM_WIRE).pb-c.c
CLEANFILES += $(PROM_WIRE).pb-c.c $(PROM_WIRE).pb-c.h
EXTRA_DIST += $(PROM_WIRE).proto

# Makes the header too.
$(PROM_WIRE).pb-c.c: $(PROM_WIRE).proto
	$(AM_V_GEN)$(PROTOC_C) --proto_path=$(srcdir) --c_out=. $(srcdir)/$(PROM_WIRE).proto
PROM_WIRE_USER = daemon/serve/prometheus/protobuf.$(OBJEXT)
$(PROM_WIRE_USER): $(PROM_WIRE).pb-c.c

prometheusdir = $(pkgdatadir)/prometheus
grafanadir = $(pkgdatadir)/grafana
dist_prometheus_DATA = etc/prometheus/statd.rules.yml
dist_grafana_DATA = etc/grafana/statd.json

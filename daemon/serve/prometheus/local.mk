daemon_libdaemon_a_SOURCES += \
	daemon/serve/prometheus/arena.c daemon/serve/prometheus/arena.h \
	daemon/serve/prometheus/bounds.c daemon/serve/prometheus/bounds.h \
	daemon/serve/prometheus/exposition.c daemon/serve/prometheus/exposition.h \
	daemon/serve/prometheus/name.c daemon/serve/prometheus/name.h \
	daemon/serve/prometheus/op.c daemon/serve/prometheus/scrape.c \
	daemon/serve/prometheus/scrape.h

prometheusdir = $(pkgdatadir)/prometheus
grafanadir = $(pkgdatadir)/grafana
dist_prometheus_DATA = etc/prometheus/statd.rules.yml
dist_grafana_DATA = etc/grafana/statd.json

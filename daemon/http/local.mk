daemon_libdaemon_a_SOURCES += daemon/http/arena.c daemon/http/arena.h \
	daemon/http/audience.c daemon/http/audience.h \
	daemon/http/exposition.c daemon/http/exposition.h daemon/http/http.c daemon/http/http.h \
	daemon/http/prom_bounds.c daemon/http/prom_bounds.h daemon/http/prom_name.c \
	daemon/http/prom_name.h daemon/http/prometheus.c daemon/http/response.c \
	daemon/http/response.h daemon/http/scrape.c daemon/http/scrape.h daemon/http/site.c \
	daemon/http/site.h

prometheusdir = $(pkgdatadir)/prometheus
grafanadir = $(pkgdatadir)/grafana
dist_prometheus_DATA = etc/prometheus/statd.rules.yml
dist_grafana_DATA = etc/grafana/statd.json

bin_PROGRAMS += daemon/statd
daemon_statd_SOURCES = daemon/main.c daemon/run.c daemon/run.h
daemon_statd_LDADD = $(DAEMON_LIBS)

AM_CPPFLAGS += -DSYSCONFDIR='"$(sysconfdir)"'

include daemon/core/local.mk
include daemon/history/local.mk
include daemon/model/local.mk
include daemon/store/local.mk
include daemon/source/local.mk
include daemon/trace/local.mk
include daemon/query/local.mk
include daemon/serve/local.mk
include daemon/serve/prometheus/local.mk
include daemon/serve/otlp/local.mk

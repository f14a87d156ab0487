daemon_libdaemon_a_SOURCES += \
	daemon/serve/connection.c daemon/serve/connection.h daemon/serve/credentials.c \
	daemon/serve/credentials.h daemon/serve/lines.c daemon/serve/lines.h \
	daemon/serve/listener.c daemon/serve/listener.h daemon/serve/notify.c \
	daemon/serve/notify.h daemon/serve/server.c daemon/serve/server.h daemon/serve/summary.c \
	daemon/serve/summary.h daemon/serve/http/audience.c daemon/serve/http/audience.h \
	daemon/serve/http/http.c daemon/serve/http/http.h daemon/serve/http/response.c \
	daemon/serve/http/response.h daemon/serve/http/response_api.c \
	daemon/serve/http/api_filter.c daemon/serve/http/api_filter.h \
	daemon/serve/http/site.c daemon/serve/http/site.h

ctl_libctl_a_SOURCES += ctl/top/session.h

if HAVE_CURSES
ctl_libctl_a_SOURCES += \
	ctl/top/draw.c ctl/top/draw.h ctl/top/feed.c ctl/top/feed.h ctl/top/keys.c \
	ctl/top/keys.h ctl/top/metrics.c ctl/top/pane.c ctl/top/pane.h ctl/top/pauses.c \
	ctl/top/screen.c ctl/top/screen.h ctl/top/session.c ctl/top/threads.c ctl/top/view.c \
	ctl/top/view.h ctl/top/samples.c ctl/top/samples.h
endif

ctl_libctl_a_SOURCES += \
	ctl/trace/capture.c ctl/trace/capture.h ctl/trace/ctf.c ctl/trace/nesting.c \
	ctl/trace/nesting.h ctl/trace/output.c ctl/trace/output.h ctl/trace/parts.c \
	ctl/trace/parts.h ctl/trace/perfetto.c \
	ctl/trace/record.c ctl/trace/record.h ctl/trace/session.c ctl/trace/session.h

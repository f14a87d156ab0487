ctl_libctl_a_SOURCES += \
	ctl/cmd/backup.c \
	ctl/cmd/change.c ctl/cmd/check.c ctl/cmd/commands.h ctl/cmd/diff.c ctl/cmd/dump.c \
	ctl/cmd/get.c ctl/cmd/history.c ctl/cmd/list.c ctl/cmd/mmu.c ctl/cmd/report.c \
	ctl/cmd/report.h ctl/cmd/run.c ctl/cmd/states.c ctl/cmd/status.c \
	ctl/cmd/top.c ctl/cmd/trace.c ctl/cmd/watch.c ctl/cmd/worst.c

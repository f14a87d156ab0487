ctl_libctl_a_SOURCES += \
	ctl/cli/arguments.c ctl/cli/arguments.h ctl/cli/command.h ctl/cli/help.c \
	ctl/cli/interrupt.c ctl/cli/interrupt.h ctl/cli/message.c ctl/cli/option.c \
	ctl/cli/progress.c ctl/cli/progress.h ctl/cli/selection.c ctl/cli/selection.h \
	ctl/cli/text.c ctl/cli/text.h

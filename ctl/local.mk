bin_PROGRAMS += ctl/statctl
ctl_statctl_SOURCES = ctl/main.c
ctl_statctl_LDADD = $(CTL_LIBS)

# What the commands share: arguments and messages, the daemon, and tables.
ctl_libctl_a_SOURCES += ctl/arguments.c ctl/arguments.h ctl/buffer.c ctl/buffer.h ctl/command.h \
	ctl/commands.h ctl/help.c ctl/interrupt.c ctl/interrupt.h ctl/message.c ctl/option.c \
	ctl/progress.c ctl/progress.h ctl/selection.c ctl/selection.h ctl/text.c ctl/text.h
ctl_libctl_a_SOURCES += ctl/ask.c ctl/ask.h ctl/condition.c ctl/condition.h ctl/connection.c \
	ctl/connection.h ctl/nothing.c ctl/nothing.h ctl/row.c ctl/row.h ctl/stream.c \
	ctl/stream.h ctl/verdict.c ctl/verdict.h
ctl_libctl_a_SOURCES += ctl/attempts.c ctl/attempts.h ctl/entry.c ctl/entry.h ctl/field.c \
	ctl/field.h ctl/figures.c ctl/figures.h ctl/grid.c ctl/grid.h ctl/listing.c ctl/listing.h \
	ctl/outline.c ctl/outline.h ctl/owner.c ctl/owner.h ctl/shares.c ctl/shares.h

# The commands, each with what only it needs.
ctl_libctl_a_SOURCES += ctl/change.c ctl/check.c ctl/history.c ctl/list.c ctl/states.c \
	ctl/status.c ctl/status.h
ctl_libctl_a_SOURCES += ctl/get.c ctl/ranking.c ctl/ranking.h
ctl_libctl_a_SOURCES += ctl/run.c ctl/private.c ctl/private.h ctl/program.c ctl/program.h \
	ctl/summary.c ctl/summary.h
ctl/private.$(OBJEXT): AM_CPPFLAGS += -DSTATD_BINDIR='"$(bindir)"'
ctl_libctl_a_SOURCES += ctl/watch.c ctl/interval.c ctl/interval.h ctl/ticker.c ctl/ticker.h
ctl_libctl_a_SOURCES += ctl/diff.c ctl/compare.c ctl/compare.h ctl/saved.c ctl/saved.h
ctl_libctl_a_SOURCES += ctl/dump.c ctl/segment.c ctl/segment.h

completionsdir = $(datadir)/bash-completion/completions
EXTRA_DIST += etc/statctl.bash
nodist_completions_DATA = ctl/completion/statctl
CLEANFILES += ctl/completion/statctl

# Bash finds a completion by the command's own name.
ctl/completion/statctl: etc/statctl.bash
	$(AM_V_GEN)$(MKDIR_P) $(@D) && cat $(top_srcdir)/etc/statctl.bash >$@

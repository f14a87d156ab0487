daemon_libdaemon_a_SOURCES += \
	daemon/query/figure_count.c daemon/query/figure_ratio.c daemon/query/figure_samples.c daemon/query/figure_track.c \
	daemon/query/group.c daemon/query/group.h daemon/query/job.c daemon/query/job.h \
	daemon/query/op.c daemon/query/op.h daemon/query/op_get.c daemon/query/op_list.c \
	daemon/query/op_mmu.c daemon/query/op_states.c daemon/query/op_switch.c \
	daemon/query/query.c daemon/query/query.h daemon/query/row.c daemon/query/row.h \
	daemon/query/select.c daemon/query/select.h daemon/query/status.c \
	daemon/query/identity.c daemon/query/identity.h daemon/query/op_list.h \
	daemon/query/view.c daemon/query/view.h

daemon_libdaemon_a_SOURCES += \
	daemon/query/get_json.c daemon/query/identity.c daemon/query/identity.h \
	daemon/query/job.c daemon/query/job.h daemon/query/op.c daemon/query/op.h \
	daemon/query/op_backup.c daemon/query/op_profile.c daemon/query/op_profile.h \
	daemon/query/op_get.c daemon/query/op_get.h daemon/query/op_list.c daemon/query/op_list.h \
	daemon/query/op_states.c daemon/query/op_states.h daemon/query/op_status.c \
	daemon/query/part_list.c daemon/query/part_list.h daemon/query/query.c \
	daemon/query/query.h daemon/query/select.c daemon/query/select.h \
	daemon/query/series_set.c daemon/query/series_set.h daemon/query/sum.c daemon/query/sum.h \
	daemon/query/sum_counter.c daemon/query/sum_ratio.c daemon/query/sum_samples.c \
	daemon/query/sum_value.c daemon/query/walk.c daemon/query/walk.h \
	daemon/query/op_worst.c daemon/query/op_worst.h daemon/query/worst_json.c \
	daemon/query/labels.c daemon/query/labels.h daemon/query/range.c daemon/query/range.h \
	daemon/query/range_apps.c daemon/query/range_json.c daemon/query/range_mmu.c \
	daemon/query/range_series.c daemon/query/range_states.c \
	daemon/query/exponential.c daemon/query/exponential.h daemon/query/metrics.c \
	daemon/query/metrics.h daemon/query/op_status.h daemon/query/op_mmu.c daemon/query/op_switch.c

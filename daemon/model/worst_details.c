/* Encodes and decodes the details of a worst sample. */
#include "daemon/model/worst_details.h"

enum {
	HAS_END = 1 << 0,
	HAS_TYPE_OR_GROUP = 1 << 1,
	FLAGS_END = 1 << 2
};

const char *worst_part_kind_name(enum worst_part_kind kind)
{
	static const char *const names[WORST_PART_KINDS] = { [WORST_PHASE] = "phase",
							     [WORST_STATE] = "state",
							     [WORST_PAUSE] = "pause",
							     [WORST_STALL] = "stall" };

	return names[kind];
}

void worst_details_encode(struct buffer *out, const struct worst_details *details)
{
	unsigned flags = (details->end ? HAS_END : 0) |
			 (details->type || details->group ? HAS_TYPE_OR_GROUP : 0);

	encode_bool(out, details->is_complete);
	encode_int(out, details->pid);
	encode_int(out, details->tid);
	encode_string(out, details->thread);
	encode_uint(out, details->process);
	encode_uint(out, details->tick);
	encode_uint(out, flags);
	if (flags & HAS_TYPE_OR_GROUP) {
		encode_string(out, details->type);
		encode_string(out, details->group);
	}
	encode_int(out,
		   (int64_t)(details->end ? details->tick - details->end : details->unsure_ns));
	/* This difference seldom changes, so it compresses well. */
	encode_uint(out, details->wall - (details->end ? details->end : details->tick));
}

void worst_details_set_incomplete(struct buffer *encoded)
{
	if (encoded->size > 0)
		encoded->data[0] = false;
}

void worst_part_encode(struct buffer *out, const struct worst_part *part)
{
	encode_uint(out, part->kind);
	encode_string(out, part->name);
	encode_uint(out, part->n_labels);
	for (size_t i = 0; i < part->n_labels; i++) {
		encode_string(out, part->labels[i].key);
		encode_string(out, part->labels[i].value);
	}
	encode_uint(out, part->start_ns);
	encode_uint(out, part->ns);
	encode_int(out, part->tid);
	encode_string(out, part->thread);
}

bool worst_details_decode(const void *bytes, size_t size, struct worst_details *ret)
{
	struct decoder *in = &ret->parts;
	uint64_t flags, earlier;
	bool has_end;

	*in = decoder_of(bytes, size);
	ret->is_complete = decode_bool(in);
	ret->pid = decode_i32(in);
	ret->tid = decode_i32(in);
	ret->thread = decode_string(in);
	ret->process = decode_uint(in);
	ret->tick = decode_uint(in);
	flags = decode_below(in, FLAGS_END);
	ret->type = flags & HAS_TYPE_OR_GROUP ? decode_string(in) : "";
	ret->group = flags & HAS_TYPE_OR_GROUP ? decode_string(in) : "";
	has_end = flags & HAS_END;
	earlier = (uint64_t)decode_int(in);
	ret->end = has_end ? ret->tick - earlier : 0;
	ret->unsure_ns = has_end ? 0 : earlier;
	ret->wall = (has_end ? ret->end : ret->tick) + decode_uint(in);
	return !in->error;
}

bool worst_details_next_part(struct worst_details *details, struct shm_label *labels,
			     struct worst_part *ret)
{
	struct decoder *in = &details->parts;

	if (decoder_left(in) == 0)
		return false;
	ret->kind = (enum worst_part_kind)decode_below(in, WORST_PART_KINDS);
	ret->name = decode_string(in);
	ret->labels = labels;
	ret->n_labels = (size_t)decode_below(in, SHM_LABELS_MAX + 1);
	for (size_t i = 0; i < ret->n_labels; i++) {
		labels[i].key = decode_string(in);
		labels[i].value = decode_string(in);
	}
	ret->start_ns = decode_uint(in);
	ret->ns = decode_uint(in);
	ret->tid = decode_i32(in);
	ret->thread = decode_string(in);
	details->is_complete = details->is_complete && !in->error;
	return !in->error;
}

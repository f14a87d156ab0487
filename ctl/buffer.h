/* ctl/buffer.h: bytes that grow at the end, as a text or as an array. All zero is empty. */
#pragma once

#include <stddef.h>

struct buffer {
	char *data; /* To be freed. A NUL follows its last byte, once anything has been added. */
	size_t size, room;
};

void buffer_add(struct buffer *buffer, const void *bytes, size_t size);
void buffer_add_byte(struct buffer *buffer, char byte);
/* Without its NUL. */
void buffer_add_text(struct buffer *buffer, const char *text);

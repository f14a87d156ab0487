#include "ctl/buffer.h"

#include "ctl/command.h"

#include <stdlib.h>
#include <string.h>

#define LEAST_ROOM 24

void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
	if (buffer->room - buffer->size <= size) {
		buffer->room = 2 * buffer->size + size + LEAST_ROOM;
		buffer->data = must(realloc(buffer->data, buffer->room));
	}
	memcpy(buffer->data + buffer->size, bytes, size);
	buffer->size += size;
	buffer->data[buffer->size] = '\0';
}

void buffer_add_byte(struct buffer *buffer, char byte)
{
	buffer_add(buffer, &byte, 1);
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

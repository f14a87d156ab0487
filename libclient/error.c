#include "libclient/error.h"

#include "libclient/client.h"
#include "proto/name.h"

#include <errno.h>
#include <string.h>

/* Small, because a library that is loaded late has little static TLS to draw on. */
#define MESSAGE_SIZE 208
/* A longer part is a user's name or path, and must not crowd out the cause after it. */
#define PART_MAX 96

static THREAD_LOCAL char message[MESSAGE_SIZE];

int error_set_list(int error, const char *const *parts)
{
	size_t length = 0;

	message[0] = '\0';
	for (; *parts; parts++) {
		(void)utf8_escape(message + length, sizeof(message) - length, *parts,
				  strnlen(*parts, PART_MAX));
		for (; message[length]; length++)
			if ((unsigned char)message[length] < ' ' || message[length] == 0x7f)
				message[length] = '?';
	}
	errno = error;
	return -1;
}

const char *error_text(int error)
{
#if defined(__GLIBC__) && (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 32)
	const char *text = strerrordesc_np(error);

	return text ? text : "Unknown error";
#else
	return strerror(error);
#endif
}

const char *statd_error(void)
{
	return message;
}

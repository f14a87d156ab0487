/* Loads each plugin that it is given, and has it make 100 writes. Built by test_hosts.py. */
#include <dlfcn.h>
#include <err.h>

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW);
		void (*write)(int count);

		if (!library)
			errx(1, "%s", dlerror());
		*(void **)&write = dlsym(library, "plugin_write");
		write(100);
	}
	return 0;
}

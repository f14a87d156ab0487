/* Moved to ctl/run/. To be removed with its line in ctl/cli/local.mk. */
typedef int moved;

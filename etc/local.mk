# Made here and not by configure, so that they follow a prefix that is given to make.
TEMPLATED = etc/statd.service etc/statd-setup.service etc/statd-follow@.service \
	etc/user/statd.service \
	etc/cmake/statclient-config.cmake etc/cmake/statclient-config-version.cmake
CLEANFILES += $(TEMPLATED)
EXTRA_DIST += $(TEMPLATED:=.in) etc/statd.conf debian

$(TEMPLATED): %: %.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(SED) -e 's|@bindir[@]|$(bindir)|g' \
		-e 's|@libdir[@]|$(libdir)|g' -e 's|@includedir[@]|$(includedir)|g' \
		-e 's|@VERSION[@]|$(VERSION)|g' $< >$@

cmakedir = $(libdir)/cmake/statclient
cmake_DATA = etc/cmake/statclient-config.cmake etc/cmake/statclient-config-version.cmake

# The units need a daemon that can notify systemd and take its socket.
if HAVE_SYSTEMD
systemduserunitdir = $(prefix)/lib/systemd/user
sysusersdir = $(prefix)/lib/sysusers.d
tmpfilesdir = $(prefix)/lib/tmpfiles.d
systemdsystemunit_DATA = etc/statd.service etc/statd-setup.service etc/statd-follow@.service
dist_systemdsystemunit_DATA = etc/statd.socket
systemduserunit_DATA = etc/user/statd.service
dist_sysusers_DATA = etc/sysusers.d/statd.conf
dist_tmpfiles_DATA = etc/tmpfiles.d/statd.conf
endif

# The operator's edits are neither overwritten nor removed.
installed_config = $(DESTDIR)$(sysconfdir)/statd/statd.conf

install-config:
	$(MKDIR_P) '$(DESTDIR)$(sysconfdir)/statd'
	test -e '$(installed_config)' || $(INSTALL_DATA) $(srcdir)/etc/statd.conf '$(installed_config)'

uninstall-config:
	if cmp -s $(srcdir)/etc/statd.conf '$(installed_config)'; then rm '$(installed_config)'; fi

install-data-local: install-config install-man-links
uninstall-local: uninstall-config uninstall-man-links
.PHONY: install-config uninstall-config

dist_man_MANS = man/statctl.1 man/statd.1 man/libstatclient.3 man/statd.conf.5 man/statd-protocol.7

# A link for each name in the NAME section of the library's page.
man_links = $(SED) -n '/^\.Nd/q; s/^\.Nm \(statd_[a-z_]*\|STATD_[A-Z_]*\).*/\1.3/p' \
	$(srcdir)/man/libstatclient.3

install-man-links:
	$(MKDIR_P) '$(DESTDIR)$(mandir)/man3'
	for link in $$($(man_links)); do \
		ln -sf libstatclient.3 '$(DESTDIR)$(mandir)/man3/'$$link || exit; \
	done

uninstall-man-links:
	for link in $$($(man_links)); do rm -f '$(DESTDIR)$(mandir)/man3/'$$link; done

.PHONY: install-man-links uninstall-man-links

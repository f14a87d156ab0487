include_HEADERS += bindings/cpp/statclient.hpp
EXTRA_DIST += bindings/rust/Cargo.toml bindings/rust/build.rs bindings/rust/rustfmt.toml \
	bindings/rust/src bindings/rust/examples bench/bindings bench/languages.py
CLEANFILES += bench/languages

# The deb and the rpm. packaging/build runs nfpm on this in a staging directory.
name: headroom
arch: ${PACKAGE_ARCH}
version: ${VERSION}
version_schema: none
release: "1"
section: admin
priority: optional
maintainer: ${PACKAGER}
license: MIT
umask: 0o022
description: |-
  dead man's switch and bounded cache for low-memory hosts
  Headroom watches memory, disks, the page cache and PostgreSQL's buffers, and
  pings an outside service only while the host is healthy, so silence is the
  alarm. It also serves a Redis-compatible cache that gives its memory back
  before the host runs short.
recommends: [ca-certificates]
suggests: [dbus]

contents:
  - {src: tree/bin/headroom, dst: /usr/bin/headroom}
  - {src: tree/lib/systemd/system/*, dst: /usr/lib/systemd/system/}
  - {src: tree/share/headroom, dst: /usr/share/headroom, type: tree}
  - {src: tree/share/doc/headroom, dst: /usr/share/doc/headroom, type: tree}
  - {src: tree/share/man/man1/*, dst: /usr/share/man/man1/}
  - {src: tree/share/bash-completion/completions/*, dst: /usr/share/bash-completion/completions/}
  - {src: tree/share/fish/vendor_completions.d/*, dst: /usr/share/fish/vendor_completions.d/}
  - {src: tree/share/zsh/site-functions/*, dst: /usr/share/zsh/site-functions/, packager: rpm}
  - {src: tree/share/zsh/site-functions/*, dst: /usr/share/zsh/vendor-completions/, packager: deb}
  - {src: deb/changelog.Debian.gz, dst: /usr/share/doc/headroom/changelog.Debian.gz, packager: deb}
  - {src: deb/lintian-overrides, dst: /usr/share/lintian/overrides/headroom, packager: deb}

overrides:
  deb:
    depends: [passwd, init-system-helpers (>= 1.60)]
    scripts: {preinstall: deb/preinst, postinstall: deb/postinst, preremove: deb/prerm, postremove: deb/postrm}
  rpm:
    depends: [/bin/sh, /usr/sbin/useradd, /usr/sbin/groupadd, coreutils, grep]
    scripts: {preinstall: rpm/pre, postinstall: rpm/post, preremove: rpm/preun, postremove: rpm/postun}

# gzip unpacks in a few hundred kilobytes, on hosts that have little to spare.
deb:
  compression: gzip
rpm:
  compression: gzip
  buildhost: reproducible

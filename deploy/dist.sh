#!/bin/sh
# Usage: deploy/dist.sh VERSION OS/ARCH...
# Fills dist with an archive for each platform, and SHA256SUMS. `make dist` runs it.
set -eu
cd "$(dirname "$0")/.."
version=$1
shift
case $version in
'' | *[!A-Za-z0-9._+-]*)
	echo "the version '$version' must be of letters, digits and . _ + -" >&2
	exit 2
	;;
esac

rm -rf dist
for platform; do
	os=${platform%/*} arch=${platform#*/}
	name=sluice-$version-$os-$arch
	mkdir -p "dist/$name"
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -ldflags "-s -X main.release=$version" -o "dist/$name/" ./cmd/sluice
	cp -R README.md docs deploy "dist/$name"
	if [ "$os" = windows ]; then
		(cd dist && zip -qr "$name.zip" "$name")
	else
		tar -czf "dist/$name.tar.gz" --owner=0 --group=0 -C dist "$name"
	fi
	rm -r "dist/$name"
done
cd dist
sha256sum sluice-* >SHA256SUMS
cat SHA256SUMS

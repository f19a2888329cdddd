# shellcheck shell=bash
# Shared by the scripts, which set $checkout first.

: "${checkout:?}"
postgres_version=15
# shellcheck disable=SC2034
newer_postgres_versions=(16 17 18)
minio_version=2025.01.20.14.49.07
export PG_CONFIG=${PG_CONFIG:-/usr/lib/postgresql/$postgres_version/bin/pg_config}

# Where make builds the extension for a cluster. See build_in.
build_folder=${HUDI_BUILD:-$checkout}

# What building and running the extension takes, and what each script needs besides.
build_packages=(gcc make libc6-dev "postgresql-$postgres_version"
	"postgresql-server-dev-$postgres_version" libzstd-dev libsnappy-dev liblz4-dev libdeflate-dev
	libbrotli-dev libxxhash-dev libjson-c-dev libpq-dev libcurl4-openssl-dev libssl-dev libexpat1-dev)
unit_packages=(libcmocka-dev)
pytest_packages=("postgresql-$postgres_version-cron")
spark_packages=(openjdk-17-jre-headless procps)
s3_packages=(curl openssl)
fuzz_packages=(clang-14 libclang-rt-14-dev llvm-14)
lint_packages=(clang-format-14 clang-tidy-14 shellcheck)
server_build_packages=(dpkg-dev pkg-config libicu-dev libxml2-dev)
fresh_packages=(debootstrap git ca-certificates)

# Prints the comment at the top of the running script.
usage() {
	sed -n '2,/^[^#]/s/^# \?//p' "$0" >&2
	exit 2
}

step() {
	printf '\n== %s\n' "$*" >&2
}

show_regression_diffs() {
	[[ ! -e $build_folder/regression.diffs ]] || head -n 500 "$build_folder/regression.diffs"
	return 1
}

is_installed() {
	[[ $(dpkg-query --show --showformat '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

as_root() {
	if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

apt_get() {
	as_root env DEBIAN_FRONTEND=noninteractive apt-get --quiet=2 -o DPkg::Lock::Timeout=120 "$@" \
		</dev/null >&2
}

# Debian's server package creates and starts a cluster unless it is told not to.
install_without_cluster() (
	local override=/etc/postgresql-common/createcluster.d/hudi_fdw.conf
	trap 'as_root rm -f "$override"' EXIT
	as_root mkdir -p "$(dirname "$override")"
	echo 'create_main_cluster = false' | as_root tee "$override" >/dev/null
	apt_get install --yes --no-install-recommends --no-upgrade "$@"
)

# Installs those of the named Debian packages that are missing.
need_packages() {
	local missing=() package
	for package in "$@"; do
		is_installed "$package" || missing+=("$package")
	done
	((${#missing[@]} > 0)) || return 0
	step "Installing ${missing[*]}"
	apt_get update
	install_without_cluster "${missing[@]}"
}

# Gives the virtual environment $2 the packages that the file $1 of scripts/ pins.
install_pinned() {
	local requirements=$checkout/scripts/$1 venv=$2
	if ! cmp --silent "$requirements" "$venv/$1"; then
		need_packages python3 python3-venv ca-certificates
		step "Installing $1 into $venv"
		[[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
		"$venv/bin/pip" install --quiet --disable-pip-version-check --no-input \
			--requirement "$requirements" >&2
		cp "$requirements" "$venv/$1"
	fi
}

# The same for the tests' own environment, which it puts first on the PATH.
need_pinned() {
	[[ -n ${HUDI_VENV:-} ]] || install_pinned "$1" "$checkout/.venv"
	PATH=${HUDI_VENV:-$checkout/.venv}/bin:$PATH
}

need_dbt() {
	[[ -n ${HUDI_DBT_VENV:-} ]] || install_pinned requirements-dbt.txt "$checkout/.venv-dbt"
}

need_python() {
	need_pinned requirements.txt
}

has_checksum() {
	[[ -e $2 ]] && sha256sum --check --status <<<"$1  $2"
}

need_hudi_bundles() {
	local jars=${HUDI_JARS:-$checkout/.jars} checksum jar name
	while read -r checksum jar; do
		! has_checksum "$checksum" "$jars/$jar" || continue
		command -v mvn >/dev/null || need_packages maven
		step "Fetching $jar into $jars"
		name=${jar%.jar}
		rm -f "$jars/$jar"
		mvn --batch-mode --quiet dependency:copy -DoutputDirectory="$jars" \
			-Dartifact="org.apache.hudi:${name%-*}:${name##*-}" </dev/null >&2
		if ! has_checksum "$checksum" "$jars/$jar"; then
			rm -f "$jars/$jar"
			step "FAILED: $jar does not match its checksum in scripts/hudi-bundles.sha256"
			return 1
		fi
	done <"$checkout/scripts/hudi-bundles.sha256"
}

need_spark() {
	need_python
	need_pinned requirements-spark.txt
	need_packages "${spark_packages[@]}"
	need_hudi_bundles
}

need_conda_package() {
	local prefix=$1 package=$2
	if ! command -v micromamba >/dev/null; then
		step "FAILED: install micromamba, which fetches $package from conda-forge"
		return 1
	fi
	step "Installing $package into $prefix"
	micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge "$package" </dev/null >&2
}

# Not in the checkout, which the server's user may be unable to read.
need_servers_folder() {
	[[ -z ${HUDI_SERVERS:-} ]] || return 0
	HUDI_SERVERS=$(mktemp -d "${HUDI_TMPDIR:-/tmp}/hudi_servers.XXXXXX")
	export HUDI_SERVERS
	trap 'rm -rf "$HUDI_SERVERS"' EXIT
	chmod a+rx "$HUDI_SERVERS"
}

# Puts MinIO on the PATH. Debian has no S3 server, so it comes from conda-forge.
need_minio() {
	local prefix=${HUDI_MINIO:-$checkout/.minio}
	need_packages "${s3_packages[@]}"
	[[ -x $prefix/bin/minio ]] || need_conda_package "$prefix" "minio-server=$minio_version"
	PATH=$PATH:$prefix/bin
}

# After this no script installs anything, so they can run side by side.
need_everything() {
	need_packages "${build_packages[@]}" "${unit_packages[@]}" "${pytest_packages[@]}" \
		"${spark_packages[@]}" "${fuzz_packages[@]}" "${lint_packages[@]}" \
		"${server_build_packages[@]}" "${fresh_packages[@]}"
	need_spark
	need_dbt
	need_minio
}

# Has the extension built in build/<name>/. PGXS puts the library and the results beside the Makefile.
build_in() {
	export HUDI_BUILD=$checkout/build/$1
	mkdir -p "$HUDI_BUILD/build"
	ln --symbolic --force --relative --target-directory "$HUDI_BUILD" \
		"$checkout"/{Makefile,hudi_fdw.control,src,sql,expected,test}
}

# run_steps prefix name... -- argument...
# Calls each <prefix>_<name>, even after one fails, so that one run shows every problem.
run_steps() {
	local prefix=$1 names=() failed=() name
	shift
	while [[ $1 != -- ]]; do
		names+=("$1")
		shift
	done
	for name in "${names[@]}"; do
		step "$prefix $name"
		"${prefix}_$name" "${@:2}" || failed+=("$name")
	done
	if ((${#failed[@]} > 0)); then
		step "FAILED after $SECONDS s: ${failed[*]}"
		return 1
	fi
	step "Passed in $SECONDS s: ${names[*]}"
}

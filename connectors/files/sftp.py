"""A folder on an SFTP server. One session serves all, and is opened again when it is lost."""

import asyncio
import errno
import stat
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote, urlsplit

import asyncssh
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from waybill.config.errors import ConfigError, LoginRefused, SystemAway
from waybill.connectors.files.folder import REPLACED, Entry, joined
from waybill.connectors.files.settings import FilesConnection

_CHUNK = 2**20  # each has the whole timeout
# A host has a key of each kind, and shows one. A fingerprint does not say which it is of.
_HOST_KEYS = [
    ["ssh-ed25519"],
    ["ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384", "ecdsa-sha2-nistp521"],
    ["rsa-sha2-512", "rsa-sha2-256", "ssh-rsa"],
]


class SftpFolder:
    is_ours = False
    clock_error = 26 * 3600.0  # some servers give their local time for UTC

    def __init__(self, name: str, connection: FilesConnection, root: Path) -> None:
        self.refusal: LoginRefused | None = None
        self._name, self._settings, self._root = name, connection, root
        self._address = urlsplit(connection.url)
        path = unquote(self._address.path)
        self._base = path[3:] or "." if path in ("", "/~") or path.startswith("/~/") else path
        self._keys = self._private_keys()
        self._ssh: asyncssh.SSHClientConnection | None = None
        self._sftp: asyncssh.SFTPClient | None = None
        self._connecting = asyncio.Lock()

    async def entries(self, path: str) -> list[Entry]:
        async with self._session() as sftp:
            listed = await sftp.readdir(self._at(path).encode())
        found = []
        for one in listed:
            assert isinstance(one.filename, bytes)
            name = one.filename.decode(errors="surrogateescape")
            if name in (".", "..") or "/" in name:
                continue
            is_link = stat.S_ISLNK(one.attrs.permissions or 0)
            at = joined(path, name)
            found.append(await self.entry(at) if is_link else _entry(at, one.attrs))
        return list(filter(None, found))

    async def entry(self, path: str) -> Entry | None:
        with suppress(FileNotFoundError):
            async with self._session() as sftp:
                return _entry(path, await sftp.stat(self._raw(path)))
        return None

    @asynccontextmanager
    async def reading(self, entry: Entry) -> AsyncIterator[IO[bytes]]:
        with tempfile.SpooledTemporaryFile(_CHUNK) as copy:
            async with self._opened(entry.path, "rb") as remote:
                while copy.tell() < entry.size:
                    async with self._session():
                        chunk = await remote.read(min(_CHUNK, entry.size - copy.tell()))
                    if not chunk:
                        raise OSError(errno.EIO, "the server sent less than the file's size")
                    copy.write(chunk)
            copy.seek(0)
            yield copy

    async def write(self, path: str, content: bytes) -> None:
        async with self._opened(path, "wb") as remote:
            for start in range(0, len(content), _CHUNK):
                async with self._session():
                    await remote.write(content[start : start + _CHUNK])
            async with self._session():
                with suppress(asyncssh.SFTPOpUnsupported):
                    await remote.fsync()

    async def rename(self, old: str, new: str, *, replace: bool) -> None:
        if replace:
            async with self._session() as sftp:
                with suppress(asyncssh.SFTPOpUnsupported):
                    return await sftp.posix_rename(self._raw(old), self._raw(new))
            if await self.entry(new):
                await self._discard(old + REPLACED)
                await self.rename(new, old + REPLACED, replace=False)
        async with self._session() as sftp:
            await sftp.rename(self._raw(old), self._raw(new))
        if replace:
            await self._discard(old + REPLACED)
        return None

    async def _discard(self, path: str) -> None:
        with suppress(FileNotFoundError):
            await self.remove(path)

    async def remove(self, path: str) -> None:
        async with self._session() as sftp:
            await sftp.remove(self._raw(path))

    async def make_folder(self, path: str) -> None:
        if not path or await self.entry(path):
            return
        await self.make_folder(path.rpartition("/")[0])
        try:
            async with self._session() as sftp:
                await sftp.mkdir(self._raw(path))
        except OSError:
            if not await self.entry(path):  # another write has made it
                raise

    async def remove_folder(self, path: str) -> None:
        async with self._session() as sftp:
            await sftp.rmdir(self._raw(path))

    async def aclose(self) -> None:
        if ssh := self._ssh:
            self._ssh = None
            ssh.abort()
            await ssh.wait_closed()

    def _at(self, path: str) -> str:
        return f"{self._base.rstrip('/')}/{path}" if path else self._base

    def _raw(self, path: str) -> bytes:
        return self._at(path).encode(errors="surrogateescape")

    @asynccontextmanager
    async def _opened(self, path: str, mode: str) -> AsyncIterator[Any]:
        async with self._session() as sftp:
            remote = await sftp.open(self._raw(path), mode, encoding=None)
        try:
            yield remote
        finally:
            if self._ssh and self._sftp is sftp:
                async with self._session():
                    await remote.close()

    @asynccontextmanager
    async def _session(self) -> AsyncIterator[asyncssh.SFTPClient]:
        """For one request. A ConnectionError leaves open whether the server has carried it out."""
        ssh, sftp = await self._connected()
        try:
            async with asyncio.timeout(self._settings.timeout):
                yield sftp
        except (asyncssh.SFTPNoSuchFile, asyncssh.SFTPNoSuchPath) as error:
            raise FileNotFoundError(errno.ENOENT, error.reason) from None
        except asyncssh.SFTPPermissionDenied as error:
            raise PermissionError(errno.EACCES, error.reason) from None
        except (asyncssh.Error, OSError) as error:
            lost = asyncssh.SFTPConnectionLost, asyncssh.SFTPNoConnection, asyncssh.SFTPBadMessage
            if isinstance(error, asyncssh.SFTPError) and not isinstance(error, lost):
                raise OSError(errno.EIO, f'the server says "{error.reason}"') from None
            ssh.abort()
            self._ssh = None if self._ssh is ssh else self._ssh
            raise ConnectionError(errno.ECONNRESET, f"the connection is lost ({_words(error)})") from None

    async def _connected(self) -> tuple[asyncssh.SSHClientConnection, asyncssh.SFTPClient]:
        async with self._connecting:
            if self.refusal:
                raise self.refusal
            if not self._ssh or self._ssh.is_closed():
                retrying = AsyncRetrying(
                    retry=retry_if_exception_type(ConnectionError),
                    stop=stop_after_attempt(self._settings.retries + 1),
                    wait=wait_exponential(0.25, 10),
                    reraise=True,
                )
                await retrying(self._connect)
            assert self._ssh and self._sftp
            return self._ssh, self._sftp

    async def _connect(self) -> None:
        ssh = None
        try:
            async with asyncio.timeout(self._settings.timeout):
                ssh = await self._log_in()
                self._sftp, self._ssh = await ssh.start_sftp_client(), ssh
        except asyncssh.PermissionDenied:
            said = f'"{self._name}" refused the login of {self._settings.username}'
            self.refusal = LoginRefused(said, connection=self._name)
            raise self.refusal from None
        except (asyncssh.Error, OSError) as error:
            raise ConnectionError(errno.ECONNREFUSED, f"there is no SFTP session ({_words(error)})") from None
        finally:
            if ssh and ssh is not self._ssh:
                ssh.abort()

    async def _log_in(self) -> asyncssh.SSHClientConnection:
        settings, host = self._settings, _Host(self._settings.fingerprint)
        known: Any = self._known_hosts() if settings.known_hosts else ([], [], [])
        for algorithms in [()] if settings.known_hosts else _HOST_KEYS:
            with suppress(asyncssh.HostKeyNotVerifiable, asyncssh.KeyExchangeFailed):
                # Nothing comes from the user's ~/.ssh or agent, so the service connects as the command does.
                return await asyncssh.connect(
                    self._address.hostname or "",
                    self._address.port or 22,
                    client_factory=lambda: host,
                    config=None,
                    known_hosts=known,
                    server_host_key_algs=algorithms,
                    x509_trusted_certs=None,
                    username=settings.username or "",
                    password=settings.password,
                    client_keys=self._keys or None,
                    agent_path=None,
                    gss_host=None,
                    keepalive_interval=30,
                )
        if not host.shown:
            raise asyncssh.KeyExchangeFailed("the server offers no key or cipher that Waybill accepts")
        raise SystemAway(
            f'the server of "{self._name}" shows the key {host.shown[0]}, which is not the trusted one; '
            "have its operator confirm that key, and write it as the connection's `fingerprint`"
        )

    def _known_hosts(self) -> asyncssh.SSHKnownHosts:
        try:
            return asyncssh.read_known_hosts(str(self._root / (self._settings.known_hosts or "")))
        except (OSError, ValueError) as error:
            raise SystemAway(f'known_hosts of "{self._name}" cannot be read: {_words(error)}') from None

    def _private_keys(self) -> list[asyncssh.SSHKey]:
        if not (key := self._settings.private_key):
            return []
        try:
            text = key.replace("\\n", "\n") if "-----BEGIN" in key else (self._root / key).read_bytes()
            return [asyncssh.import_private_key(text, self._settings.passphrase)]
        except (OSError, ValueError) as error:
            raise ConfigError(
                f'the private_key of "{self._name}" cannot be read ({_words(error)}); '
                "give the key in OpenSSH's or PEM format, or the path of its file, and its `passphrase`"
            ) from None


class _Host(asyncssh.SSHClient):
    def __init__(self, trusted: list[str]) -> None:
        self._trusted = {"SHA256:" + one.removeprefix("SHA256:").rstrip("=") for one in trusted}
        self.shown: list[str] = []

    def validate_host_public_key(self, host: str, addr: str, port: int, key: asyncssh.SSHKey) -> bool:
        self.shown.append(key.get_fingerprint("sha256"))
        return self.shown[-1] in self._trusted


def _entry(path: str, attributes: asyncssh.SFTPAttrs) -> Entry:
    is_file = not stat.S_IFMT(mode := attributes.permissions or 0) or stat.S_ISREG(mode)
    return Entry(path, attributes.size or 0, attributes.mtime or 0, is_file)


def _words(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "no answer within the timeout"
    return getattr(error, "strerror", None) or str(error) or type(error).__name__

"""An SFTP server on a loopback port, in a thread, that serves one folder."""

import asyncio
import threading

import asyncssh

PASSWORD = "sftp-s3cret-word"


class SftpServer:
    def __init__(self, folder):
        self.folder, self.logins, self.after_rename, self.before_rename = folder, [], None, None
        self.host_keys = [
            asyncssh.generate_private_key(kind) for kind in ("ssh-ed25519", "ecdsa-sha2-nistp256")
        ]
        self.user_key = asyncssh.generate_private_key("ssh-ed25519")
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        self._listener = asyncio.run_coroutine_threadsafe(self._listen(), self._loop).result()
        self.port = self._listener.get_port()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._listener.close)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()

    def connection(self, path="", **options):
        return {
            "type": "files",
            "url": f"sftp://127.0.0.1:{self.port}/{path}",
            "username": "partner",
            "password": PASSWORD,
            "fingerprint": self.host_keys[0].get_fingerprint(),
            "quiet": 0,
        } | options

    async def _listen(self):
        owner = self

        class Logins(asyncssh.SSHServer):
            def password_auth_supported(self):
                return True

            def public_key_auth_supported(self):
                return True

            def validate_password(self, username, password):
                owner.logins.append(password)
                return (username, password) == ("partner", PASSWORD)

            def validate_public_key(self, username, key):
                return key.public_data == owner.user_key.public_data

        class Files(asyncssh.SFTPServer):
            def __init__(self, channel):
                super().__init__(channel, chroot=bytes(owner.folder))

            def rename(self, old, new):
                """A test may have the connection cut, once."""
                before, after = owner.before_rename, owner.after_rename
                owner.before_rename = owner.after_rename = None
                if not before:
                    super().rename(old, new)
                if before or after:
                    self.channel.get_connection().abort()

        return await asyncssh.listen(
            "127.0.0.1",
            0,
            server_factory=Logins,
            server_host_keys=self.host_keys,
            sftp_factory=Files,
            config=None,
            gss_host=None,
        )

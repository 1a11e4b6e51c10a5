"""Sends a plain-text e-mail."""

import smtplib
import ssl
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from pathlib import Path

from waybill.config.errors import WaybillError
from waybill.config.settings import Email

_PORTS = {"starttls": 587, "tls": 465, "none": 25}
_TIMEOUT_SECONDS = 15


def send_mail(email: Email, root: Path, recipient: str, subject: str, text: str) -> None:
    """`email` has its secrets filled in."""
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = email.sender, recipient, subject
    message["Date"], message["Message-ID"] = formatdate(), make_msgid(domain=email.sender.partition("@")[2])
    message["Auto-Submitted"] = "auto-generated"  # so that no out-of-office reply comes back
    message.set_content(text, cte="quoted-printable")
    address = email.host, email.port or _PORTS[email.security]
    try:
        context = ssl.create_default_context(cafile=root / email.ca_file if email.ca_file else None)
        with (
            smtplib.SMTP_SSL(*address, timeout=_TIMEOUT_SECONDS, context=context)
            if email.security == "tls"
            else smtplib.SMTP(*address, timeout=_TIMEOUT_SECONDS)
        ) as server:
            if email.security == "starttls":
                server.starttls(context=context)
            if email.username and email.password:
                server.login(email.username, email.password)
            server.send_message(message)
    except smtplib.SMTPAuthenticationError as error:  # its text may repeat the login
        raise WaybillError(f"{email.host} refused the login with code {error.smtp_code}") from None
    except UnicodeError:  # its text quotes a part of the password
        raise WaybillError("the host or the login has characters that SMTP does not take") from None
    except OSError as error:
        raise WaybillError(f"{email.host}:{address[1]} did not take the e-mail ({error})") from None

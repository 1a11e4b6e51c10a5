# yaml-language-server: $schema=schemas/settings.json
environment: Test         # Live, once .env names the real company
timezone: Europe/Berlin   # the company's: "today" and the schedules follow it

# Each ${NAME} is read from the environment, from .env or from a Prefect Secret block.
connections:
  erp:
    type: service_layer
    url: ${B1_URL}
    company: ${B1_COMPANY}
    username: ${B1_USER}
    password: ${B1_PASSWORD}
    # ca_file: service-layer.pem   # the server's certificate, if it is self-signed
  shop:
    type: rest
    url: ${SHOP_URL}
    auth:   # or basic, api_key, oauth2
      type: bearer
      token: ${SHOP_TOKEN}
    paging: {type: next_link, path: "$.next"}

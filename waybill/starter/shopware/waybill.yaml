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
    # Events speed up the routes that have an event trigger. Their schedules work without.
    webhook_secret: ${B1_WEBHOOK_SECRET}
    # webhook_url: https://sync.example.com/hooks/erp   # where the ERP reaches `waybill serve`
  shop:
    type: shopware
    url: ${SHOPWARE_URL}
    client_id: ${SHOPWARE_CLIENT_ID}
    client_secret: ${SHOPWARE_CLIENT_SECRET}

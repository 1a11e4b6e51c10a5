environment: Test
timezone: Europe/Berlin

# Each ${NAME} is read from the environment or from .env.
connections:
  erp:
    type: service_layer
    url: ${DEMO_ERP_URL}
    company: SBODEMO
    username: manager
    password: ${DEMO_ERP_PASSWORD}
  shop:
    type: rest
    url: ${DEMO_SHOP_URL}
    concurrency: 16
    auth:
      type: bearer
      token: ${DEMO_SHOP_TOKEN}

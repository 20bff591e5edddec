blueprint:
  name: rlrc - somebody is at the door
  description: >-
    Sends "Ada is at the door" or "Someone unknown is at the door" when an rlrc camera sees a face. The
    notification has the picture if the daemon runs with --picture-url.
  domain: automation
  homeassistant:
    min_version: 2024.10.0
  input:
    topic:
      name: Camera
      description: The camera's event topic, rlrc/GALLERY/CAMERA/event. A + in place of a name means any.
      default: rlrc/+/+/event
      selector:
        text:
    notify_action:
      name: Notification action
      description: Such as notify.mobile_app_my_phone.
      default: notify.notify
      selector:
        text:
    place:
      name: Place
      default: at the door
      selector:
        text:
    kinds:
      name: Announce
      default: [identified, unknown]
      selector:
        select:
          multiple: true
          options:
            - {label: Enrolled people, value: identified}
            - {label: Strangers, value: unknown}

mode: queued
max: 20

variables:
  place: !input place
  kinds: !input kinds

triggers:
  - trigger: mqtt
    topic: !input topic

conditions:
  # A recording is not news, a repeat falls within the daemon's --cooldown, and a deleted person has no name.
  - condition: template
    value_template: >-
      {% set event = trigger.payload_json %}
      {{ event.kind in kinds and event.live and not event.repeat
         and (event.kind == 'unknown' or event.subject is not none) }}

actions:
  - action: !input notify_action
    data:
      # The name is only ever a value here, so nothing in it is run as a template.
      message: "{{ trigger.payload_json.subject or 'Someone unknown' }} is {{ place }}"
      data: >-
        {% set event = trigger.payload_json %}
        {{ dict({'image': event.picture_url} if event.picture_url else {}, tag='rlrc-' ~ (event.visit_id or event.id)) }}

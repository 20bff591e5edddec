// The parts of proto/rlrc/v1 that the console uses, as JSON: 64-bit numbers and bytes are strings.

type Child = Node | string | false | null | undefined;

interface Page {
  /** The entry of the navigation that it belongs to. */
  section: string;
  build: (view: View) => Promise<Child[]>;
}

/** What a page is given. */
interface View {
  gallery: string;
  /** All that the token may see, as they were when the page opened. */
  galleries: Gallery[];
  /** The token is an admin's. */
  canEdit: boolean;
  /** It is also not limited to one gallery. */
  canManage: boolean;
  params: URLSearchParams;
  /** Aborts when the page is left. */
  signal: AbortSignal;
  /**
   * Runs `load` after anything stored has changed, and after a call went unanswered. A failure is shown and
   * tried again, except that NOT_FOUND replaces the page.
   */
  follow(load: (signal: AbortSignal) => unknown): void;
  /** Writes the page's parameters into the address. With `push`, Back returns to the present ones. */
  remember(params: Record<string, string | undefined>, options?: { push?: boolean }): void;
  /** Asks before the page is left, whenever `unsaved` says what would be lost. */
  guard(unsaved: () => string): void;
}

interface Session {
  secret: string;
  token: Token;
}

type Role = `ROLE_${"CAMERA" | "VIEWER" | "ADMIN"}`;

interface Token {
  name: string;
  role: Role;
  gallery: string;
  cameras: string[];
  createTime: string;
  expireTime?: string;
  galleryGone: boolean;
}

interface Gallery {
  name: string;
  strangerRate: number;
  ownStrangerRate?: number;
  subjectCount: string;
  sampleCount: string;
  needsRefit: boolean;
  subjectsToUpgrade: string;
}

interface GalleryList {
  galleries: Gallery[];
  fallbackNetwork: boolean;
  fallbackDetector: boolean;
  version: string;
}

interface Candidate {
  subjectId: string;
  subject: string;
  score: number;
}

type Liveness = `LIVENESS_${"UNSPECIFIED" | "REAL" | "SPOOF" | "UNSURE"}`;
type LivenessRule = `LIVENESS_RULE_${"OFF" | "REJECT" | "REQUIRE"}`;

type Box = { x: number; y: number; width: number; height: number };

interface Face {
  track?: string;
  box: Box;
  quality: number;
  state: "FACE_STATE_PENDING" | "FACE_STATE_KNOWN" | "FACE_STATE_UNKNOWN";
  subject: string;
  liveness: Liveness;
  candidates: Candidate[];
}

/** The faces of a picture, and the size in whose pixels their boxes are. */
interface Scene {
  width: number;
  height: number;
  faces: Face[];
}

interface Camera {
  id: string;
  connected: boolean;
  state: `CAMERA_STATE_${"CONNECTING" | "RUNNING" | "FAILING" | "PAUSED" | "DISCONNECTED"}`;
  problem: string;
  managed: boolean;
  replica: string;
  liveness: LivenessRule;
  frameRate: number;
  latencySeconds: number;
  framesDropped: string;
  lastFrameAgeSeconds: number;
  preview?: Scene & { jpeg: string };
}

interface CameraEvent {
  kind: `EVENT_KIND_${"APPEARED" | "IDENTIFIED" | "UNKNOWN" | "CORRECTED" | "SPOOF" | "LEFT" | "CAMERA_CONNECTED" | "CAMERA_DISCONNECTED"}`;
  time: string;
  camera: string;
  subject: string;
  subjectId: string;
  previousSubject: string;
  picturedSubject: string;
}

type InGallery = { gallery: string };
type Paged = { pageSize?: number; pageToken?: string };
type Photo = { encoded: string };

/** Each method's request and response. The other .d.ts files add theirs. */
interface Methods {
  "AccessService/CreateSession": [object, Session];
  "AccessService/DeleteSession": [object, object];
  "EventsService/ListCameras": [InGallery & { previews: string[] }, { cameras: Camera[] }];
  "EventsService/ListEvents": [
    InGallery & { cursor: string },
    { events: CameraEvent[]; cursor: string; missed: boolean },
  ];
  "GalleryService/ListGalleries": [object, GalleryList];
}
